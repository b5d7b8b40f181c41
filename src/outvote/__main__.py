from outvote.cli import main

main()
