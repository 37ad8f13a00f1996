"""What changed over time, and what runs unattended: drift, schedules, alerts and checks."""
