from .canvas import figure as figure
