# The shop, its orders and these cases are invented, and a model wrote them.
format: 1
name: orders
prompt: "{{request}}"
cases: agent_cases.jsonl
scorers:
  task: {type: contains}                    # what it says
metrics:
  tools: {type: tools}                      # what it does, against "expected:tools"
user: {script: follow_ups}                  # the customer's later turns
targets:
  current: {python: "order_agent:v1", deterministic: true}
  next: {python: "order_agent:v2", deterministic: true}
