# From the CP encoder, which you download. Its pre-training saw the validation relations.
extends: sact-paper
cp_checkpoint: CP
learning_rate: 5.0e-6
# The order in which CP was pre-trained. The published fine-tuning code uses the default order instead.
marker_tokens: "[unused0] [unused1] [unused2] [unused3]"
