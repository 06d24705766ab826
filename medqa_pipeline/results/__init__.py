"""Reading the published tables: the leaderboard, traces and exports."""
