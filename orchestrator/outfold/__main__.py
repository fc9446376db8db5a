from outfold.cli.main import main

main()
