tasks:
  send:
    permission: ask
    args: {to: {type: word}}
    run: echo "$to"
