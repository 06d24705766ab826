"""Review by clinicians: the workbook that goes out, and the figures that follow when it comes back."""
