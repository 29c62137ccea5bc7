"""The entry point of ``python -m sklearn_coresets``."""

from ._cli.main import main

if __name__ == "__main__":
    main()
