# KEPN's Figure 7, on the small encoder. Two shots, since the compactness term is 0 at one.
settings: [[5, 5], [10, 5]]
items: 200
shared:
  recipe: kepn-paper
  encoder: sentence-transformers/all-MiniLM-L6-v2
  k_shot: 2
  max_steps: 150
  learning_rate: 1.0e-4
  warmup: 0.1
  held_out: 0
variants:
  The paper's: {}
  alpha 0: {config: {alpha: 0.0}}
  alpha 0.1: {config: {alpha: 0.1}}
  alpha 1.0: {config: {alpha: 1.0}}
  margin 0.1: {config: {margin: 0.1}}
  margin 1.0: {config: {margin: 1.0}}
