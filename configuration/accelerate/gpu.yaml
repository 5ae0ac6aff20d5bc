compute_environment: LOCAL_MACHINE
distributed_type: "NO"
use_cpu: false
num_processes: 1
