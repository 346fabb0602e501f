import sys

from experiments.tables.run import main

sys.exit(main())
