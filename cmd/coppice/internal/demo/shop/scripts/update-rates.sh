# Rewrites data/rates.json. The rates are samples: nothing is downloaded.
set -e
printf '{\n  "CHF": 0.94,\n  "EUR": 1,\n  "GBP": 0.86,\n  "USD": 1.09\n}\n' >data/rates.json
echo "wrote 4 rates to data/rates.json"
