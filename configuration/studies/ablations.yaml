# Every row of KEPN's Table 6 and SACT's Table 5, on the small encoder.
seeds: [0, 1, 2]
settings: [[5, 1], [10, 1]]
shared:
  recipe: kepn-paper
  encoder: sentence-transformers/all-MiniLM-L6-v2
  max_steps: 300
  learning_rate: 1.0e-4
  warmup: 0.1
  held_out: 0
variants:
  KEPN: {}
  No local relation vector: {config: {relation_vectors: global}, against: KEPN}
  No global relation vector: {config: {relation_vectors: local}, against: KEPN}
  No relation text: {config: {relation_vectors: none}, against: KEPN}
  Addition: {config: {fusion: add}, against: KEPN}
  Concatenation: {config: {fusion: concatenate}, against: KEPN}
  Weighted gate: {config: {fusion: weighted_gate}, against: KEPN}
  Attention: {config: {fusion: attention}, against: KEPN}
  Cross-entropy alone: {config: {metric_loss: none}, against: KEPN}
  Triplet loss: {config: {metric_loss: triplet}, against: KEPN}
  SACT: {recipe: sact-paper}
  No prototype attention: {recipe: sact-paper, config: {prototype_heads: 0}, against: SACT}
  No contrastive-center loss: {recipe: sact-paper, config: {gamma: 0.0}, against: SACT}
