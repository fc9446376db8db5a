"""The operations of derived features, by the numbers under which they are saved."""

import numpy as np

OPERATIONS = np.add, np.subtract, np.multiply, np.divide
ADD, SUBTRACT, MULTIPLY, DIVIDE = range(len(OPERATIONS))
NOTHING = len(OPERATIONS)  # as the second operation, where there are only two numbers
