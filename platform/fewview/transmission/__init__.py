"""Resolution-aware transmission (Hakimi and Narayanan): what each camera should send over a slow link."""
