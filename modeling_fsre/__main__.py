"""`python -m modeling_fsre` is the `fsre` command, for launchers that need a module."""

from .cli.main import main

raise SystemExit(main())
