"""``python -m mmlseq``."""

from mmlseq.cli import main

if __name__ == "__main__":
    main()
