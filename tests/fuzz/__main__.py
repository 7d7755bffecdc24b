import sys
from pathlib import Path

# Run as a folder, the package does not have its parent on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from fuzz.campaign import main

sys.exit(main())
