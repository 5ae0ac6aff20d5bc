# KEPN as published. All other fields keep their defaults, which are the papers'.
method: kepn
max_steps: 20000
