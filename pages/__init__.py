"""The dashboard. No page lies directly in here, as Streamlit would serve it past app.py."""
