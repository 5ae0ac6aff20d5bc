# KEPN's Table 5 protocol: BERT-base, 1,000 steps of 5-way 1-shot episodes, on all 64 training relations.
splits: [val_wiki, val_pubmed]
keep_models: true
shared: {max_steps: 1000, held_out: 0, save_every: 200}
variants:
  Proto-BERT: {recipe: proto-paper}
  KEPN: {recipe: kepn-paper, against: Proto-BERT}
  SACT: {recipe: sact-paper, against: Proto-BERT}
