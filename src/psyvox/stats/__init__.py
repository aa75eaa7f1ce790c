"""Statistics on arrays. Speakers are indexed from 0, and the speaker is the unit of every split and resample."""
