# SACT as published.
method: sact
max_steps: 30000
