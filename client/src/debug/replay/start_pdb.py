"""Start pdb on a script that reads records from stdin, where pdb would read its own commands.

The first argument is the file of records, and the rest are pdb's.
"""


def main():
    # Not global, because pdb empties this module to run the script in it.
    import os
    import pdb
    import sys
    from pathlib import Path

    records = sys.argv.pop(1)
    terminal = os.fdopen(os.dup(0))
    text = {"encoding": sys.stdin.encoding, "errors": sys.stdin.errors, "newline": "\n"}

    class Debugger(pdb.Pdb):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **{**options, "stdin": terminal, "stdout": sys.stdout})

        def run(self, *arguments, **options):
            # Each restart reads the records from their beginning.
            with Path(records).open("rb") as file:
                os.dup2(file.fileno(), 0)
            sys.stdin = os.fdopen(0, closefd=False, **text)
            return super().run(*arguments, **options)

    pdb.Pdb = Debugger
    pdb.main()


main()
