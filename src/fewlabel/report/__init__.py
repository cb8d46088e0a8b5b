"""Tables, plots and the HTML page. Reads only the store."""
