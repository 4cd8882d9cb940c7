from kbl.app.cli import main

main()
