"""Questions to a finished model: proofs, reasons for absence, and costs."""
