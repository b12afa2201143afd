from capture.live.helper.main import main

main()
