"""One file for each format that holds rows. Text and workbooks share `layout`, and clouds `attributes`."""
