"""An analysis as terminal text, JSON, a workbook, a .mat, figures and a page. Nothing here computes a result."""
