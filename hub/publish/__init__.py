"""The Parquet form of a dataset: write it, push it to a Hugging Face Hub, and read it back."""
