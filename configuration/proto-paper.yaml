# The baseline of both papers.
method: proto
max_steps: 20000
