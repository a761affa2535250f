"""Training a translator, or fine-tuning one."""
