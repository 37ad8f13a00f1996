from slicewatch.frontends.cli.main import main

main()
