# kepn-small with one change at a time, judged on held-out training relations and out of domain.
splits: [val_semeval]
settings: [[10, 1], [10, 5]]
items: 60
episodes: 2000
keep_models: true
shared: {recipe: kepn-small, held_out: 14, max_steps: 150}
variants:
  All: {}
  # These two change only inference, so they take the first run's weights as they are.
  No ridge fit: &unchanged
    model: runs/ingredients/all-seed0
    max_steps: 1
    learning_rate: 0.0
    final_config: {ridge_weight: 0.0}
  Text weight 1 for any K:
    <<: *unchanged
    final_config: {description_weight: 1.0, weight_decay_with_k: 0.0}
  The papers' relation text: {marked_text: false}
  Dot products: {config: {normalize: false, scale: 1.0}, final_config: {ridge_weight: 0.0}}
  The papers' 5-way episodes: {n_way: 5, n_query: 1, episodes_per_step: 4, rotate: false}
  Scale 24 and no dropout: {config: {scale: 24.0}, dropout: false}
  Start markers alone: {config: {entity_weight: 0.0}}
  Weights pulled 20% back: {pull_back: 0.2}
  SACT: {recipe: sact-small}
  SACT with gamma 1: {recipe: sact-small, config: {gamma: 1.0}}
