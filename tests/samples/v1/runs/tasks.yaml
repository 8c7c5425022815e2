tasks:
  flaky: {run: test $PIPELINE_ATTEMPT = 2, retry: {attempts: 2, delay: 1ms}}
  needs: {requires: [{succeeded: flaky}]}
  send:
    steps:
      - {run: echo sent, effect: irreversible}
      - {run: echo staged, undo: echo unstaged}
      - test -e open
  slow: {run: sleep 600, effect: irreversible, timeout: 100ms}
