from fewview.cli import main

main()
