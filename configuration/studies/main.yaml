# The default recipes.
splits: [val_wiki, val_pubmed]
keep_models: true
variants:
  kepn: {recipe: kepn}
  sact: {recipe: sact}
  kepn-small: {recipe: kepn-small}
  sact-small: {recipe: sact-small}
  # A step takes twice as long as on BERT-base.
  kepn on ModernBERT-base: {recipe: kepn, encoder: answerdotai/ModernBERT-base, max_steps: 300}
