# Sample data: the questions are generated, and both models are simulated.
format: 1
name: support-quotes
prompt: "{{question}}"
cases: quote_cases.csv
reserve: quote_reserve.csv   # asked only of a country that is in doubt
scorers:
  task: exact
targets:
  current: {python: "quotes:current", deterministic: true}
  cheaper: {python: "quotes:cheaper", deterministic: true}
