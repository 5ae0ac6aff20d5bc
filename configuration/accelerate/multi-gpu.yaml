# One machine. With ACCELERATE_USE_CPU=true this starts CPU processes, which Accelerate's MULTI_CPU type does not.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
use_cpu: false
num_machines: 1
num_processes: 2
