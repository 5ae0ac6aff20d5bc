# Goes on from the starter, or from --model, on your own labelled file.
model: starter
config: {description_weight: 1.0, name_weight: 1.0, ridge_weight: 0.0}
final_config: {description_weight: 3.0, name_weight: 1.0, ridge_weight: 0.5}
held_out: 0
n_way: 8
k_shot: 2
n_query: 2
episodes_per_step: 1
rotate: true
negatives: 24
lora_rank: 16
learning_rate: 5.0e-4
max_steps: 60
warmup: 0.1
max_grad_norm: 1.0
dropout: false
save_every: 60
