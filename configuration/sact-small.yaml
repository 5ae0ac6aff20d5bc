extends: sact
encoder: sentence-transformers/all-MiniLM-L6-v2
learning_rate: 1.0e-4
max_steps: 300
save_every: 300
