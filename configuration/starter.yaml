# The model that ships in the package: a LoRA adapter, trained also on pairs without a relation and on longer text.
extends: kepn
encoder_revision: 86b5e0934494bd15c9632b12f734a8a67f723594
config: {scale: 24.0}
marked_text: false
dropout: false
held_out: 8
n_way: 14
negatives: 28
context_rate: 0.15
disguise_rate: 0.25
name_only_rate: 0.3
lora_rank: 32
learning_rate: 1.0e-3
max_steps: 450
save_every: 450
