# Sample data: the shop, its orders and these cases are invented, and a model wrote them.
format: 1
name: support-orders
prompt: "{{request}}"
cases: agent_cases.jsonl
scorers:
  task: {type: contains}
metrics:
  tools: {type: tools}
user: {script: follow_ups}
targets:
  v1: {python: "order_agent:v1", deterministic: true}
  v2: {python: "order_agent:v2", deterministic: true}   # says the same, but forgets a refund
gate:
  max_cost_rise: 0.5
