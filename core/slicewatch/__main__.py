from slicewatch.cli.main import main

main()
