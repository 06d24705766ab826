"""Internal. Review by people: the workbook that goes out, and the figures that follow when it comes back."""
