"""What one would write without an engine: JSON lines in, the level and its confidence out."""

import json
import sys

from policy import decide

with open(sys.argv[1]) as states:
    for line in states:
        choice, confidence = decide(json.loads(line))
        sys.stdout.write(json.dumps({"choice": choice, "confidence": confidence}) + "\n")
