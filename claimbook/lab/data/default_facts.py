"""True facts in eight relations, model-written: for each prompt form, each object's subjects.

Subjects are separated by semicolons. Many are beyond a small model; `facts.known` drops those.
"""

SUBJECTS_BY_FORM = {
    "The mother tongue of {} is": {
        "French": "Victor Hugo; Marcel Proust; Claude Monet; Jacques Chirac; Charles de Gaulle; "
        "Jean Cocteau; Louis Pasteur; Nicolas Sarkozy",
        "Russian": "Leo Tolstoy; Vladimir Putin; Anton Chekhov; Boris Yeltsin; Yuri Gagarin; "
        "Dmitry Medvedev; Mikhail Gorbachev",
        "German": "Angela Merkel; Thomas Mann; Friedrich Schiller; Helmut Kohl; Max Planck; "
        "Otto von Bismarck",
        "Spanish": "Pablo Neruda; Fidel Castro; Diego Maradona; Miguel de Cervantes; Diego Rivera",
        "Italian": "Federico Fellini; Silvio Berlusconi; Giuseppe Verdi; Luciano Pavarotti",
        "English": "Charles Dickens; Jane Austen; Mark Twain; Winston Churchill; George Orwell",
        "Dutch": "Johan Cruyff; Vincent van Gogh; Mark Rutte; Johannes Vermeer",
        "Japanese": "Akira Kurosawa; Haruki Murakami; Shinzo Abe; Hayao Miyazaki",
        "Swedish": "Ingmar Bergman; Astrid Lindgren; Olof Palme; August Strindberg",
        "Korean": "Ban Ki-moon; Park Geun-hye; Kim Dae-jung",
        "Polish": "Lech Walesa; Andrzej Wajda; Krzysztof Penderecki",
    },
    "The official religion of {} is": {
        "Islam": "Saudi Arabia; Pakistan; Iran; Afghanistan; Morocco; Algeria; Kuwait; Qatar; "
        "Yemen; Brunei; the Maldives; the Ottoman Empire",
        "Buddhism": "Cambodia; Bhutan; the Kingdom of Ayutthaya; the Tibetan Empire",
        "Christianity": "Zambia; the Byzantine Empire; the Kingdom of Aksum; Samoa",
        "Catholicism": "Vatican City; Malta; Monaco; Costa Rica; Liechtenstein",
        "Judaism": "the Hasmonean Kingdom; the Kingdom of Judah",
        "Hinduism": "the Kingdom of Nepal; the Vijayanagara Empire",
    },
    "{} was created by": {
        "Microsoft": "Windows XP; Windows Vista; Internet Explorer; Visual Studio; Xbox Live; "
        "Windows Phone; Visual Basic; Windows Media Player; Xbox One",
        "Apple": "Mac OS X; The iPhone; The iPad; The iPod Touch; The MacBook Air; Final Cut Pro X",
        "Google": "Google Maps; Google Chrome; Android Wear; Chrome OS; Google Translate; Gmail",
        "Nintendo": "The Game Boy; The Wii U; Super Mario Kart; The GameCube; Wii Sports",
        "Sony": "The PlayStation 2; The Walkman; The PlayStation Vita; Betamax",
        "Adobe": "Adobe Illustrator; Adobe Acrobat; PostScript; Adobe InDesign",
        "Toyota": "The Toyota Corolla; The Toyota Prius; The Toyota Camry",
        "Honda": "The Honda Civic; The Honda Accord; The Acura NSX",
        "Boeing": "The Boeing 747; The Boeing 737; The B-52 Stratofortress",
        "IBM": "The IBM PC; Deep Blue; The IBM System/360",
        "Sega": "The Dreamcast; The Sega Saturn; The Sega Genesis",
    },
    "{}, developed by": {
        "Microsoft": "Windows 7; Windows Server; Microsoft Excel; Microsoft Word; DirectX; "
        "Internet Explorer 9; Windows Azure; Cortana",
        "Apple": "Apple Pay; Apple Watch; macOS Sierra; Xcode; iCloud; QuickTime",
        "Google": "Google Glass; Google Drive; Android Auto; TensorFlow; Chromecast; AngularJS",
        "Nintendo": "Super Mario Galaxy; Mario Kart 8; Splatoon; Animal Crossing; Wii Fit",
        "Valve": "Half-Life 2; Team Fortress 2; Portal 2; Dota 2; SteamOS",
        "Blizzard": "World of Warcraft; StarCraft II; Diablo III; Hearthstone; Overwatch",
        "Bethesda": "Fallout 4; Skyrim; Fallout 3",
        "Ubisoft": "Assassin's Creed; Far Cry 3; Watch Dogs",
        "Capcom": "Resident Evil 4; Street Fighter II; Monster Hunter; Mega Man X",
        "Square": "Final Fantasy VII; Final Fantasy X; Kingdom Hearts; Chrono Trigger",
        "Mozilla": "Firefox OS; Mozilla Firefox; Mozilla Thunderbird",
        "Adobe": "Adobe Lightroom; Adobe Premiere Pro; Adobe Reader",
        "Bungie": "Halo 3; Halo: Reach; Destiny 2",
    },
    "{} is headquartered in": {
        "Tokyo": "Sony Corporation; Canon Inc.; Hitachi; Toshiba; Square Enix; Mitsubishi "
        "Corporation; Honda Motor; Japan Airlines",
        "London": "Barclays Bank; HSBC; The BBC; Amnesty International; Lloyds Banking Group; "
        "The Guardian",
        "Paris": "BNP Paribas; UNESCO; Louis Vuitton; Le Monde; Agence France-Presse",
        "Seattle": "Amazon.com; Starbucks; Nordstrom; Zillow",
        "New York": "Goldman Sachs; JPMorgan Chase; Morgan Stanley; Citigroup; Pfizer",
        "San Francisco": "Uber Technologies; Airbnb; Salesforce; Wells Fargo; Dropbox",
        "Atlanta": "Coca-Cola; Delta Air Lines; Equifax",
        "Chicago": "United Airlines; Groupon; Motorola Solutions",
        "Seoul": "Hyundai Motor; LG Electronics; Korean Air",
        "Beijing": "Baidu; Xiaomi; Air China; Sinopec",
        "Moscow": "Aeroflot; Rosneft; Sberbank; Kaspersky Lab",
        "Munich": "BMW Group; Siemens; Allianz",
        "Toronto": "Rogers Communications; Scotiabank; Manulife",
        "Geneva": "The World Health Organization; The World Trade Organization",
    },
    "{} belongs to the continent of": {
        "Africa": "Kenya; Nigeria; Ghana; Tanzania; Uganda; Senegal; Zimbabwe; Mozambique; "
        "Sierra Leone; Burkina Faso; Lake Victoria; Mount Kilimanjaro",
        "Asia": "Thailand; Vietnam; Mongolia; Nepal; Cambodia; Bangladesh; Sri Lanka; South Korea; "
        "Mount Everest; The Gobi Desert",
        "Europe": "Belgium; Poland; Austria; Hungary; Portugal; Slovakia; Luxembourg; "
        "The Netherlands; The Czech Republic; The Danube",
        "South America": "Peru; Bolivia; Argentina; Uruguay; Paraguay; Ecuador; Lake Titicaca",
        "North America": "Mexico City; Lake Superior; Manitoba; The Mississippi River",
        "Antarctica": "Mount Erebus; The Ross Ice Shelf; Lake Vostok; Queen Maud Land; "
        "The South Pole; Vinson Massif",
    },
    "{} has a citizenship from": {
        "Canada": "Justin Trudeau; Stephen Harper; Margaret Atwood; Sidney Crosby; Celine Dion",
        "India": "Narendra Modi; Sachin Tendulkar; Amitabh Bachchan; Virat Kohli; Manmohan Singh",
        "Japan": "Shinzo Abe; Haruki Murakami; Kei Nishikori; Shigeru Miyamoto; Hideo Kojima",
        "France": "Emmanuel Macron; Nicolas Sarkozy; Thierry Henry; Marion Cotillard",
        "Germany": "Angela Merkel; Manuel Neuer; Sebastian Vettel; Dirk Nowitzki",
        "Russia": "Vladimir Putin; Dmitry Medvedev; Sergey Lavrov; Alexander Ovechkin",
        "Australia": "Tony Abbott; Kevin Rudd; Malcolm Turnbull; Ian Thorpe",
        "Brazil": "Dilma Rousseff; Neymar; Paulo Coelho; Michel Temer",
        "Mexico": "Carlos Slim; Vicente Fox; Javier Hernandez",
        "China": "Xi Jinping; Yao Ming; Jack Ma; Hu Jintao",
        "Pakistan": "Imran Khan; Nawaz Sharif; Malala Yousafzai",
        "Israel": "Benjamin Netanyahu; Ehud Barak; Gal Gadot",
        "Sweden": "Zlatan Ibrahimovic; Carl Bildt; Henrik Lundqvist",
    },
    "{} was born in": {
        "London": "David Bowie; Daniel Radcliffe; David Beckham; Virginia Woolf; Alan Turing; "
        "David Cameron; Amy Winehouse",
        "Paris": "Claude Monet; Jean-Paul Sartre; Simone de Beauvoir; Nicolas Sarkozy; "
        "Brigitte Bardot; Auguste Rodin",
        "Chicago": "Walt Disney; Hillary Clinton; Michelle Obama; Harrison Ford; Rahm Emanuel",
        "New York": "Donald Trump; Martin Scorsese; Robert De Niro; Theodore Roosevelt; "
        "Herman Melville",
        "Moscow": "Fyodor Dostoevsky; Alexander Pushkin; Sergey Lavrov; Boris Pasternak; "
        "Alexander Ovechkin",
        "Tokyo": "Akira Kurosawa; Hayao Miyazaki; Shinzo Abe; Yoko Ono; Hideo Kojima",
        "Vienna": "Franz Schubert; Ludwig Wittgenstein; Karl Popper; Friedrich Hayek",
        "Dublin": "James Joyce; Oscar Wilde; George Bernard Shaw; Conor McGregor",
        "Liverpool": "John Lennon; Paul McCartney; Ringo Starr; Wayne Rooney",
        "Toronto": "Neil Young; Stephen Harper; Frank Gehry",
        "Boston": "Benjamin Franklin; Edgar Allan Poe; Ralph Waldo Emerson",
        "Rome": "Enrico Fermi; Francesco Totti; Ennio Morricone",
    },
}
