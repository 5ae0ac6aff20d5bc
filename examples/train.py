"""accelerate launch examples/train.py --recipe kepn-small --output-dir runs/kepn-small"""

import sys

from modeling_fsre.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
