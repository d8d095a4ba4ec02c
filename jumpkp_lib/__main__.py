"""``python -m jumpkp_lib``, which is also how ``torchrun`` starts training."""

from .cli import main

raise SystemExit(main())
