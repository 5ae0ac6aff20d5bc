# One process on all cores. The recipe's `precision` picks bf16, in every config.
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
use_cpu: true
num_processes: 1
