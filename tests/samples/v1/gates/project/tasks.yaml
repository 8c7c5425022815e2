tasks: {test: {run: 'true'}}
gates: {finish: {tasks: [test]}}
