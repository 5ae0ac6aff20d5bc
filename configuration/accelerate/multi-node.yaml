# On each machine, add --machine_rank and --main_process_ip. The output folder must be on storage that all share.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
use_cpu: false
num_machines: 2
num_processes: 16
main_process_port: 29500
rdzv_backend: static
same_network: true
