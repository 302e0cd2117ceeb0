"""The lock under which threads call scikit-learn."""

import threading

# Its input checks swap the warning filters of the whole process, so threads take turns.
SKLEARN = threading.RLock()
