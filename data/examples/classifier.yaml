format: 1
name: router
prompt: |
  Route this message to one team: billing, delivery or account. Answer with that word.

  {{message}}
cases: cases.csv
scorers:
  task: {type: label}     # each class in "expected" becomes a slice
targets:
  current: {python: "bot:route", deterministic: true}
  next: {python: "bot:route_next", deterministic: true}
