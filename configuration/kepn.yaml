# KEPN on BERT-base. docs/methods.md gives the reason for each departure from the paper.
method: kepn
config: {entity_weight: 0.5, normalize: true, scale: 36.0, text_loss_weight: 0.5, alpha: 0.1}
final_config: {description_weight: 3.0, name_weight: 1.0, weight_decay_with_k: 0.5, ridge_weight: 0.5}
marked_text: true
held_out: 0
n_way: 16
n_query: 2
episodes_per_step: 1
rotate: true
name_only_rate: 0.2
max_steps: 600
learning_rate: 5.0e-5
warmup: 0.1
max_grad_norm: 1.0
freeze_embeddings: true
save_every: 150
