"""The Streamlit UI: per-session state, event handlers, forms, components and server routes."""
