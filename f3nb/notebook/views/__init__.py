"""What the magics show. A view makes HTML and text; `panel` puts it on the screen and brings clicks back."""
